create table pulls (
    pull        text primary key,
    repository  text not null,
    updated_at  timestamptz not null default now(),
    -- Every finding that it has had, with its state. Null until tercet has said something there.
    findings    jsonb,
    -- The commit last reviewed.
    commit      text,
    paused      boolean not null default false,
    -- Why its last job reviewed nothing.
    skipped     text,
    -- The commit status last set, so that the same one is not set again.
    status      text,
    -- From the policy last read, for when it cannot be.
    shadow      boolean not null default false,
    gated       boolean not null default false
);

create index pulls_by_repository on pulls (repository, updated_at);
create index pulls_by_commit on pulls (commit) where gated;

insert into pulls (pull, repository, updated_at, commit, findings)
select distinct on (pull) pull, repository, finished_at, report ->> 'commit',
       (select coalesce(jsonb_agg(jsonb_build_object(
                   'finding', finding, 'fingerprint', finding -> 'id', 'commit', report -> 'commit')), '[]')
        from jsonb_array_elements(report -> 'findings') finding)
from reviews
order by pull, id desc;

-- What had become of each finding when its pull request was merged.
create table finding_outcomes (
    pull        text not null,
    finding_id  text not null,
    repository  text not null,
    skill       text not null,
    rule        text,
    outcome     text not null check (outcome in ('fixed', 'dismissed', 'ignored')),
    merged_at   timestamptz not null default now(),
    primary key (pull, finding_id)
);

-- `comment` is negative for a comment in a thread.
alter table review_requests
    add kind        text not null default 'review' check (kind in ('review', 'refresh', 'reply')),
    -- A finding to restore.
    add finding_id  text,
    -- Of the commands on one subject, the one at the highest position holds.
    add subject     text,
    add position    bigint;

alter table dismissals
    -- Where it was given, and a digest of the code that it was given for.
    add pull             text,
    add code             text,
    -- What other pull requests know the finding by, and hashes of the lines around it.
    add fingerprint      text,
    add around           jsonb,
    add dismissed_by_id  bigint not null default 0;
update dismissals set fingerprint = finding_id;
alter table dismissals alter fingerprint set not null;
