-- Repositories are `forge:owner/name` and pull requests `forge:owner/name#number`, in lower case.

create table deliveries (
    forge        text not null,
    id           text not null,
    received_at  timestamptz not null default now(),
    event        text not null,
    pull         text,
    decision     text not null,
    primary key (forge, id)
);

-- Accepted requests for a fresh review. They live apart from the job, so a push that replaces it loses none.
create table review_requests (
    pull         text not null,
    comment      bigint not null,
    skill        text,
    asked_at     timestamptz not null default now(),
    served       boolean not null default false,
    primary key (pull, comment)
);

create table reviews (
    id           bigint generated always as identity primary key,
    repository   text not null,
    pull         text not null,
    finished_at  timestamptz not null default now(),
    outcome      text not null,
    report       jsonb not null
);

create index reviews_by_pull on reviews (pull, id);

create table dismissals (
    repository    text not null,
    finding_id    text not null,
    finding       jsonb not null,
    reason        text not null,
    dismissed_by  text not null,
    dismissed_at  timestamptz not null default now(),
    primary key (repository, finding_id)
);

-- Unlogged: a Postgres crash empties it, which costs tokens but loses nothing.
create unlogged table model_results (
    repository  text not null,
    key         text not null,
    result      jsonb not null,
    kept_at     timestamptz not null default now(),
    primary key (repository, key)
);

create table token_spending (
    day     date not null,
    scope   text not null,
    tokens  bigint not null,
    primary key (day, scope)
);
