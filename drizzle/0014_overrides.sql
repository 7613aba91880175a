CREATE TABLE "overrides" (
	"id" uuid PRIMARY KEY NOT NULL,
	"created_at" timestamp with time zone NOT NULL,
	"expires_at" timestamp with time zone NOT NULL,
	"ends_at" timestamp with time zone NOT NULL,
	"obeyed_at" timestamp with time zone,
	"server_id" integer NOT NULL,
	"timeout_ms" integer,
	"tool" text,
	"circuit" text,
	"reason" text NOT NULL,
	"created_by" text,
	"ending" text,
	"ended_by" text
);
--> statement-breakpoint
ALTER TABLE "instances" ADD COLUMN "control" jsonb;--> statement-breakpoint
CREATE INDEX "overrides_by_end" ON "overrides" USING btree ("ends_at");