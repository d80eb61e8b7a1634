-- Runs in a row that ended with their worker's death.
alter table jobs add crashes integer not null default 0;
create index jobs_suspect on jobs (crashes, run_at) where state = 'waiting' and crashes > 0;

-- Pauses and quotas of each forge account. Unlogged: a Postgres crash forgets them, and the forge says them again.
create unlogged table forge_limits (
    account  text not null,
    rule     integer not null,
    free_at  timestamptz not null,
    primary key (account, rule)
);

-- Those to sweep.
create table repositories (
    repository     text primary key,
    first_seen     timestamptz not null default now(),
    -- When a sweep was last queued, and when the last one that finished began.
    queued_at      timestamptz not null default now(),
    swept_at       timestamptz not null default now(),
    -- The first sign that it is gone or has no webhook, if no delivery has come since.
    doubted_since  timestamptz
);

insert into repositories (repository) select distinct repository from reviews;

alter table pulls
    -- The head and base that its last job saw, each followed by a space.
    add seen    text,
    add closed  boolean not null default false;
update pulls set seen = commit || ' ';

create index deliveries_by_time on deliveries (received_at);
create index deliveries_by_pull on deliveries (pull text_pattern_ops, received_at);
create index reviews_by_time on reviews (finished_at) include (outcome);

-- Sums for the dashboard, which outlive the rows that they count.
create table repository_days (
    day            date not null,
    repository     text not null,
    reviews        bigint not null,
    input_tokens   bigint not null,
    cached_tokens  bigint not null,
    output_tokens  bigint not null,
    primary key (day, repository)
);

insert into repository_days
select (finished_at at time zone 'utc')::date, repository, count(distinct id),
       coalesce(sum((agent ->> 'input_tokens')::bigint), 0), coalesce(sum((agent ->> 'cached_tokens')::bigint), 0),
       coalesce(sum((agent ->> 'output_tokens')::bigint), 0)
from reviews left join jsonb_array_elements(report -> 'agents') agent on true
group by 1, 2;

create table outcome_days (
    day       date not null,
    skill     text not null,
    -- Empty for a model's finding.
    rule      text not null,
    outcome   text not null,
    findings  bigint not null,
    primary key (day, skill, rule, outcome)
);
