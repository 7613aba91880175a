CREATE TYPE "public"."instance_phase" AS ENUM('running', 'stopping', 'stopped', 'crashed', 'silent');--> statement-breakpoint
CREATE TYPE "public"."outcome" AS ENUM('ok', 'error', 'caller_error', 'timeout', 'client_timeout', 'cancelled', 'disconnected', 'rejected', 'lost');--> statement-breakpoint
CREATE TYPE "public"."series_kind" AS ENUM('tool', 'method', 'job');--> statement-breakpoint
CREATE TYPE "public"."span_layer" AS ENUM('plain', 'shim', 'proxy', 'inner');--> statement-breakpoint
CREATE TYPE "public"."span_role" AS ENUM('server', 'client', 'follow_up', 'lost');--> statement-breakpoint
CREATE TABLE "salts" (
	"purpose" text PRIMARY KEY NOT NULL,
	"value" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "tokens" (
	"id" uuid PRIMARY KEY NOT NULL,
	"name" text NOT NULL,
	"scope" text NOT NULL,
	"hash" text NOT NULL,
	"created_at" timestamp with time zone NOT NULL,
	"used_at" timestamp with time zone,
	CONSTRAINT "tokens_hash_unique" UNIQUE("hash")
);
--> statement-breakpoint
CREATE TABLE "alerts" (
	"id" uuid PRIMARY KEY NOT NULL,
	"server_id" integer NOT NULL,
	"group_id" uuid,
	"rule" text NOT NULL,
	"severity" text NOT NULL,
	"findings" jsonb NOT NULL,
	"version" text,
	"since" timestamp with time zone NOT NULL,
	"fired_at" timestamp with time zone NOT NULL,
	"acknowledged_at" timestamp with time zone,
	"ended_at" timestamp with time zone,
	"resolved_at" timestamp with time zone,
	"by_hand" boolean NOT NULL,
	"told" jsonb NOT NULL,
	"settled" boolean NOT NULL
);
--> statement-breakpoint
CREATE TABLE "channels" (
	"id" uuid PRIMARY KEY NOT NULL,
	"created_at" timestamp with time zone NOT NULL,
	"value" jsonb NOT NULL
);
--> statement-breakpoint
CREATE TABLE "deliveries" (
	"sequence" bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "deliveries_sequence_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"id" uuid NOT NULL,
	"channel_id" text NOT NULL,
	"channel_name" text NOT NULL,
	"key" uuid NOT NULL,
	"notice" jsonb NOT NULL,
	"state" text NOT NULL,
	"created_at" timestamp with time zone NOT NULL,
	"attempts" integer NOT NULL,
	"next_at" timestamp with time zone NOT NULL,
	"tried_at" timestamp with time zone,
	"result" text
);
--> statement-breakpoint
CREATE TABLE "incident_records" (
	"alert_id" uuid PRIMARY KEY NOT NULL,
	"story" jsonb NOT NULL
);
--> statement-breakpoint
CREATE TABLE "rule_settings" (
	"id" uuid PRIMARY KEY NOT NULL,
	"created_at" timestamp with time zone NOT NULL,
	"value" jsonb NOT NULL
);
--> statement-breakpoint
CREATE TABLE "silences" (
	"id" uuid PRIMARY KEY NOT NULL,
	"server" text NOT NULL,
	"environment" text NOT NULL,
	"rule" text,
	"reason" text NOT NULL,
	"created_at" timestamp with time zone NOT NULL,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "job_events" (
	"server_id" integer NOT NULL,
	"job_id" uuid NOT NULL,
	"span_id" bigint NOT NULL,
	"trace_id" uuid,
	"at" timestamp with time zone NOT NULL,
	"event" text NOT NULL,
	"state" text,
	"instance" text,
	"tool" text,
	"client" text,
	"call_outcome" "outcome",
	"call_ms" double precision,
	"progress" double precision,
	"total" double precision,
	"message" text,
	CONSTRAINT "job_events_server_id_job_id_span_id_pk" PRIMARY KEY("server_id","job_id","span_id")
);
--> statement-breakpoint
CREATE TABLE "jobs" (
	"server_id" integer NOT NULL,
	"id" uuid NOT NULL,
	"series_id" integer NOT NULL,
	"declared" boolean NOT NULL,
	"created_at" timestamp with time zone NOT NULL,
	"start_seen" boolean NOT NULL,
	"client" text,
	"limit_ms" double precision,
	"queued_ms" double precision,
	"cancel_requested_at" timestamp with time zone,
	"ended_at" timestamp with time zone,
	"outcome" "outcome",
	"error" text,
	"duration_ms" double precision,
	"end_unseen" boolean NOT NULL,
	"stopped_at" timestamp with time zone,
	"polls" integer NOT NULL,
	"polled_at" timestamp with time zone,
	"pending_at" timestamp with time zone,
	"fetched_at" timestamp with time zone,
	"instance" text,
	"owned_at" timestamp with time zone,
	"lost_at" timestamp with time zone,
	"progress" double precision,
	"total" double precision,
	"message" text,
	"progress_at" timestamp with time zone,
	"longest_gap_ms" double precision,
	"stored_at" timestamp with time zone NOT NULL,
	CONSTRAINT "jobs_server_id_id_pk" PRIMARY KEY("server_id","id")
);
--> statement-breakpoint
CREATE TABLE "aliases" (
	"id" integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "aliases_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 2147483647 START WITH 1 CACHE 1),
	"environment" text NOT NULL,
	"name" text NOT NULL,
	"server_id" integer NOT NULL,
	CONSTRAINT "aliases_name_environment_unique" UNIQUE("name","environment")
);
--> statement-breakpoint
CREATE TABLE "catalog_changes" (
	"at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "circuit_changes" (
	"server_id" integer NOT NULL,
	"span_id" bigint NOT NULL,
	"at" timestamp with time zone NOT NULL,
	"instance" text NOT NULL,
	"caller" text,
	"tool" text NOT NULL,
	"state" text NOT NULL,
	"cause" text,
	CONSTRAINT "circuit_changes_server_id_span_id_pk" PRIMARY KEY("server_id","span_id")
);
--> statement-breakpoint
CREATE TABLE "day_rollups" (
	"bucket" timestamp with time zone NOT NULL,
	"server_id" integer NOT NULL,
	"series_id" integer NOT NULL,
	"latency_sum_ms" double precision NOT NULL,
	"overrun_ms" double precision NOT NULL,
	"ok" integer NOT NULL,
	"error" integer NOT NULL,
	"caller_error" integer NOT NULL,
	"timeout" integer NOT NULL,
	"client_timeout" integer NOT NULL,
	"cancelled" integer NOT NULL,
	"disconnected" integer NOT NULL,
	"rejected" integer NOT NULL,
	"lost" integer NOT NULL,
	"inferred" integer NOT NULL,
	"blind" integer NOT NULL,
	"overruns" integer NOT NULL,
	"slack" integer DEFAULT 0 NOT NULL,
	"finished" "bytea" NOT NULL,
	"timed_out" "bytea" NOT NULL,
	"cut_off" "bytea" NOT NULL,
	"ran_on" "bytea" NOT NULL,
	"ran_on_from" "bytea" NOT NULL,
	"first_progress" "bytea" NOT NULL,
	CONSTRAINT "day_rollups_server_id_series_id_bucket_pk" PRIMARY KEY("server_id","series_id","bucket")
) PARTITION BY RANGE ("bucket");
--> statement-breakpoint
CREATE TABLE "hour_rollups" (
	"bucket" timestamp with time zone NOT NULL,
	"server_id" integer NOT NULL,
	"series_id" integer NOT NULL,
	"latency_sum_ms" double precision NOT NULL,
	"overrun_ms" double precision NOT NULL,
	"ok" integer NOT NULL,
	"error" integer NOT NULL,
	"caller_error" integer NOT NULL,
	"timeout" integer NOT NULL,
	"client_timeout" integer NOT NULL,
	"cancelled" integer NOT NULL,
	"disconnected" integer NOT NULL,
	"rejected" integer NOT NULL,
	"lost" integer NOT NULL,
	"inferred" integer NOT NULL,
	"blind" integer NOT NULL,
	"overruns" integer NOT NULL,
	"slack" integer DEFAULT 0 NOT NULL,
	"finished" "bytea" NOT NULL,
	"timed_out" "bytea" NOT NULL,
	"cut_off" "bytea" NOT NULL,
	"ran_on" "bytea" NOT NULL,
	"ran_on_from" "bytea" NOT NULL,
	"first_progress" "bytea" NOT NULL,
	CONSTRAINT "hour_rollups_server_id_series_id_bucket_pk" PRIMARY KEY("server_id","series_id","bucket")
) PARTITION BY RANGE ("bucket");
--> statement-breakpoint
CREATE TABLE "instances" (
	"server_id" integer NOT NULL,
	"instance" text NOT NULL,
	"caller" text,
	"phase" "instance_phase" NOT NULL,
	"sequence" bigint NOT NULL,
	"interval_ms" double precision NOT NULL,
	"sent_at" timestamp with time zone NOT NULL,
	"arrived_at" timestamp with time zone NOT NULL,
	"version" text,
	"transport" text,
	"ephemeral" boolean NOT NULL,
	"calls_reported" bigint NOT NULL,
	"calls_received" bigint NOT NULL,
	"first_at" timestamp with time zone NOT NULL,
	"spans_dropped" bigint NOT NULL,
	"calls" jsonb NOT NULL,
	"jobs" jsonb NOT NULL,
	"circuits" jsonb NOT NULL,
	CONSTRAINT "instances_server_id_instance_pk" PRIMARY KEY("server_id","instance")
);
--> statement-breakpoint
CREATE TABLE "minute_rollups" (
	"bucket" timestamp with time zone NOT NULL,
	"server_id" integer NOT NULL,
	"series_id" integer NOT NULL,
	"latency_sum_ms" double precision NOT NULL,
	"overrun_ms" double precision NOT NULL,
	"ok" integer NOT NULL,
	"error" integer NOT NULL,
	"caller_error" integer NOT NULL,
	"timeout" integer NOT NULL,
	"client_timeout" integer NOT NULL,
	"cancelled" integer NOT NULL,
	"disconnected" integer NOT NULL,
	"rejected" integer NOT NULL,
	"lost" integer NOT NULL,
	"inferred" integer NOT NULL,
	"blind" integer NOT NULL,
	"overruns" integer NOT NULL,
	"slack" integer DEFAULT 0 NOT NULL,
	"finished" "bytea" NOT NULL,
	"timed_out" "bytea" NOT NULL,
	"cut_off" "bytea" NOT NULL,
	"ran_on" "bytea" NOT NULL,
	"ran_on_from" "bytea" NOT NULL,
	"first_progress" "bytea" NOT NULL,
	CONSTRAINT "minute_rollups_server_id_series_id_bucket_pk" PRIMARY KEY("server_id","series_id","bucket")
) PARTITION BY RANGE ("bucket");
--> statement-breakpoint
CREATE TABLE "series" (
	"id" integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "series_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 2147483647 START WITH 1 CACHE 1),
	"server_id" integer NOT NULL,
	"kind" "series_kind" NOT NULL,
	"name" text NOT NULL,
	"wait" boolean DEFAULT false NOT NULL,
	"limit_ms" double precision,
	"budget_ms" double precision,
	"auto" boolean DEFAULT false NOT NULL,
	"declared_at" timestamp with time zone,
	"hold_ms" double precision,
	"poll_interval_ms" double precision,
	"wait_tool" text,
	CONSTRAINT "series_server_id_kind_name_unique" UNIQUE("server_id","kind","name")
);
--> statement-breakpoint
CREATE TABLE "servers" (
	"id" integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "servers_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 2147483647 START WITH 1 CACHE 1),
	"environment" text NOT NULL,
	"name" text NOT NULL,
	"version" text,
	"last_seen_at" timestamp with time zone,
	"reports" boolean DEFAULT false NOT NULL,
	"retired_at" timestamp with time zone,
	"synthetic_until" timestamp with time zone,
	CONSTRAINT "servers_name_environment_unique" UNIQUE("name","environment")
);
--> statement-breakpoint
CREATE TABLE "sources" (
	"hour" timestamp with time zone NOT NULL,
	"service" text NOT NULL,
	"environment" text NOT NULL,
	"dialect" text,
	"accepted" bigint NOT NULL,
	"ignored" bigint NOT NULL,
	"rejected" bigint NOT NULL,
	"last_ignored" text,
	"last_rejection" text,
	"last_at" timestamp with time zone NOT NULL,
	"least_delay_ms" double precision,
	CONSTRAINT "sources_hour_service_environment_pk" PRIMARY KEY("hour","service","environment")
);
--> statement-breakpoint
CREATE TABLE "span_traits" (
	"id" bigint PRIMARY KEY NOT NULL,
	"day" date NOT NULL,
	"version" text,
	"client" text,
	"transport" text,
	"instance" text
);
--> statement-breakpoint
CREATE TABLE "spans" (
	"trace_id" uuid NOT NULL,
	"span_id" bigint NOT NULL,
	"parent_id" bigint,
	"ended_at" timestamp with time zone NOT NULL,
	"duration_ms" double precision NOT NULL,
	"traits_id" bigint NOT NULL,
	"call_at" timestamp with time zone,
	"call_ms" double precision,
	"call_outcome" "outcome",
	"day" date NOT NULL,
	"limit_ms" real,
	"first_progress_ms" real,
	"server_id" integer,
	"series_id" integer,
	"role" "span_role" NOT NULL,
	"outcome" "outcome" NOT NULL,
	"layer" "span_layer" NOT NULL,
	"blind" boolean NOT NULL,
	"named" boolean NOT NULL,
	"tool_call" boolean NOT NULL,
	"wait" boolean NOT NULL,
	"unexplained" boolean NOT NULL,
	"at_deadline" boolean NOT NULL,
	"error" text,
	"details" jsonb,
	CONSTRAINT "spans_trace_id_span_id_role_day_pk" PRIMARY KEY("trace_id","span_id","role","day")
) PARTITION BY RANGE ("day");
--> statement-breakpoint
CREATE TABLE "tick_rollups" (
	"bucket" timestamp with time zone NOT NULL,
	"server_id" integer NOT NULL,
	"series_id" integer NOT NULL,
	"latency_sum_ms" double precision NOT NULL,
	"overrun_ms" double precision NOT NULL,
	"ok" integer NOT NULL,
	"error" integer NOT NULL,
	"caller_error" integer NOT NULL,
	"timeout" integer NOT NULL,
	"client_timeout" integer NOT NULL,
	"cancelled" integer NOT NULL,
	"disconnected" integer NOT NULL,
	"rejected" integer NOT NULL,
	"lost" integer NOT NULL,
	"inferred" integer NOT NULL,
	"blind" integer NOT NULL,
	"overruns" integer NOT NULL,
	"slack" integer DEFAULT 0 NOT NULL,
	"finished" "bytea" NOT NULL,
	"timed_out" "bytea" NOT NULL,
	"cut_off" "bytea" NOT NULL,
	"ran_on" "bytea" NOT NULL,
	"ran_on_from" "bytea" NOT NULL,
	"first_progress" "bytea" NOT NULL,
	CONSTRAINT "tick_rollups_server_id_series_id_bucket_pk" PRIMARY KEY("server_id","series_id","bucket")
);
--> statement-breakpoint
CREATE TABLE "totals" (
	"server_id" integer NOT NULL,
	"series_id" integer NOT NULL,
	"key" text NOT NULL,
	"value" double precision NOT NULL,
	"peak" double precision NOT NULL,
	CONSTRAINT "totals_server_id_series_id_key_pk" PRIMARY KEY("server_id","series_id","key")
);
--> statement-breakpoint
CREATE TABLE "callers" (
	"server_id" integer NOT NULL,
	"series_id" integer NOT NULL,
	"client" text NOT NULL,
	"last_at" timestamp with time zone NOT NULL,
	"configured_ms" double precision,
	"longest_ms" double precision NOT NULL,
	"longest_at" timestamp with time zone NOT NULL,
	"departures" jsonb NOT NULL,
	CONSTRAINT "callers_server_id_series_id_client_pk" PRIMARY KEY("server_id","series_id","client")
);
--> statement-breakpoint
CREATE TABLE "limit_changes" (
	"server_id" integer NOT NULL,
	"span_id" bigint NOT NULL,
	"at" timestamp with time zone NOT NULL,
	"kind" text NOT NULL,
	"name" text NOT NULL,
	"setting" text NOT NULL,
	"from_ms" double precision NOT NULL,
	"to_ms" double precision NOT NULL,
	CONSTRAINT "limit_changes_server_id_span_id_pk" PRIMARY KEY("server_id","span_id")
);
--> statement-breakpoint
CREATE TABLE "version_hours" (
	"server_id" integer NOT NULL,
	"hour" timestamp with time zone NOT NULL,
	"version" text NOT NULL,
	"first_at" timestamp with time zone NOT NULL,
	"last_at" timestamp with time zone NOT NULL,
	CONSTRAINT "version_hours_server_id_hour_version_pk" PRIMARY KEY("server_id","hour","version")
);
--> statement-breakpoint
ALTER TABLE "incident_records" ADD CONSTRAINT "incident_records_alert_id_alerts_id_fk" FOREIGN KEY ("alert_id") REFERENCES "public"."alerts"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE UNIQUE INDEX "alerts_one_firing" ON "alerts" USING btree ("server_id") WHERE resolved_at is null;--> statement-breakpoint
CREATE INDEX "alerts_unsettled" ON "alerts" USING btree ("id") WHERE not settled;--> statement-breakpoint
CREATE INDEX "alerts_by_server" ON "alerts" USING btree ("server_id","fired_at");--> statement-breakpoint
CREATE INDEX "deliveries_pending" ON "deliveries" USING btree ("channel_id","key","sequence") WHERE state = 'pending';--> statement-breakpoint
CREATE INDEX "jobs_open" ON "jobs" USING btree ("server_id") WHERE outcome is null;--> statement-breakpoint
CREATE INDEX "jobs_by_end" ON "jobs" USING btree ("ended_at");--> statement-breakpoint
CREATE INDEX "jobs_by_kind" ON "jobs" USING btree ("series_id","ended_at");--> statement-breakpoint
CREATE INDEX "circuit_changes_by_time" ON "circuit_changes" USING btree ("server_id","at");--> statement-breakpoint
CREATE INDEX "instances_not_stopped" ON "instances" USING btree ("server_id") WHERE phase not in ('stopped', 'crashed');--> statement-breakpoint
CREATE INDEX "span_traits_by_day" ON "span_traits" USING btree ("day");--> statement-breakpoint
CREATE INDEX "spans_by_parent" ON "spans" USING btree ("parent_id") WHERE parent_id is not null;--> statement-breakpoint
CREATE INDEX "calls_by_time" ON "spans" USING btree ("server_id",coalesce(call_at, ended_at)) WHERE call_outcome is not null;--> statement-breakpoint
CREATE INDEX "calls_not_ok" ON "spans" USING btree ("server_id",coalesce(call_at, ended_at)) WHERE call_outcome <> 'ok';--> statement-breakpoint
CREATE INDEX "spans_cut_off" ON "spans" USING btree ("server_id","ended_at") WHERE outcome in ('disconnected', 'lost');--> statement-breakpoint
CREATE INDEX "limit_changes_by_time" ON "limit_changes" USING btree ("server_id","at");