CREATE TABLE "declared_limits" (
	"server_id" integer NOT NULL,
	"series_id" integer NOT NULL,
	"guard" text NOT NULL,
	"bin" integer NOT NULL,
	"limit_ms" double precision,
	"min_ms" double precision,
	"max_ms" double precision,
	"instance" text,
	"first_at" timestamp with time zone NOT NULL,
	"last_at" timestamp with time zone NOT NULL,
	CONSTRAINT "declared_limits_server_id_series_id_guard_bin_pk" PRIMARY KEY("server_id","series_id","guard","bin")
);
--> statement-breakpoint
ALTER TABLE "limit_changes" ADD COLUMN "caller" text;