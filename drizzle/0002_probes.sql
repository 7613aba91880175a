CREATE TABLE "leases" (
	"name" text PRIMARY KEY NOT NULL,
	"holder" uuid NOT NULL,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "probe_rollups" (
	"bucket" timestamp with time zone NOT NULL,
	"latency_sum_ms" double precision NOT NULL,
	"latency_max_ms" double precision NOT NULL,
	"server_id" integer NOT NULL,
	"width_ms" integer NOT NULL,
	"passed" integer NOT NULL,
	"failed" integer NOT NULL,
	"reason" text,
	CONSTRAINT "probe_rollups_server_id_width_ms_bucket_pk" PRIMARY KEY("server_id","width_ms","bucket")
);
--> statement-breakpoint
CREATE TABLE "probes" (
	"server_id" integer PRIMARY KEY NOT NULL,
	"last_at" timestamp with time zone,
	"last_ms" double precision,
	"fresh_until" timestamp with time zone,
	"failures" integer DEFAULT 0 NOT NULL,
	"failing_since" timestamp with time zone,
	"last_failure" jsonb
);
--> statement-breakpoint
CREATE TABLE "server_settings" (
	"server" text NOT NULL,
	"environment" text NOT NULL,
	"value" jsonb NOT NULL,
	CONSTRAINT "server_settings_server_environment_pk" PRIMARY KEY("server","environment")
);
--> statement-breakpoint
ALTER TABLE "instances" ADD COLUMN "probe_calls" bigint;--> statement-breakpoint
CREATE INDEX "probe_rollups_by_age" ON "probe_rollups" USING btree ("width_ms","bucket");