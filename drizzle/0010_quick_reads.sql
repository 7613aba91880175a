CREATE TABLE "call_summaries" (
	"server_id" integer NOT NULL,
	"bucket" timestamp with time zone NOT NULL,
	"width_ms" integer NOT NULL,
	"writer" text NOT NULL,
	"groups" text,
	CONSTRAINT "call_summaries_server_id_bucket_width_ms_pk" PRIMARY KEY("server_id","bucket","width_ms")
);
--> statement-breakpoint
CREATE TABLE "rollup_changes" (
	"server_id" integer PRIMARY KEY NOT NULL,
	"revision" bigint NOT NULL,
	"minutes" integer[] NOT NULL,
	"firsts" bigint[] NOT NULL
);
--> statement-breakpoint
CREATE TABLE "pending_merges" (
	"from_id" integer PRIMARY KEY NOT NULL,
	"to_id" integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE "stored_settings" (
	"name" text PRIMARY KEY NOT NULL,
	"value" double precision NOT NULL
);
--> statement-breakpoint
ALTER TABLE "instances" ADD COLUMN "calls_unlisted" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
CREATE INDEX "instances_at_work" ON "instances" USING btree ("server_id") WHERE (calls <> '[]' or jobs <> '[]');--> statement-breakpoint
CREATE INDEX "instances_refusing" ON "instances" USING btree ("server_id") WHERE (circuits @> '[{"state": "open"}]' or circuits @> '[{"state": "half_open"}]');--> statement-breakpoint
CREATE INDEX "spans_by_traits" ON "spans" USING btree ("traits_id");--> statement-breakpoint
CREATE INDEX "spans_by_series" ON "spans" USING btree ("series_id",((ln(coalesce(call_ms, duration_ms) + 1) * 3)::smallint));