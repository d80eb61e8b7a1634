-- One row for each key, reused from run to run, so at most one job for a key ever runs.
create table jobs (
    key          text primary key,
    -- Workers are shared fairly between lanes.
    lane         text not null,
    payload      jsonb not null,
    state        text not null default 'waiting'
                 check (state in ('waiting', 'running', 'done', 'cancelled', 'dead')),
    -- The latest event seen, in the sender's order.
    position     bigint not null,
    -- Enqueued again while running, so it waits once more when this run ends.
    again        boolean not null default false,
    -- This run should stop.
    interrupted  boolean not null default false,
    token        bigint not null default 0,
    attempts     integer not null default 0,
    run_at       timestamptz not null default now(),
    started_at   timestamptz,
    lease_until  timestamptz,
    -- Why the last run failed.
    cause        text
);

create sequence claim_tokens;

create index jobs_waiting on jobs (lane, run_at) where state = 'waiting';
create index jobs_running on jobs (lane) where state = 'running';
create index jobs_last_served on jobs (lane, started_at) where started_at is not null;
create index jobs_dead on jobs (lane) where state = 'dead';
