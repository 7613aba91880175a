CREATE TABLE "channel_states" (
	"channel_id" text PRIMARY KEY NOT NULL,
	"revision" integer NOT NULL,
	"paused_until" timestamp with time zone NOT NULL,
	"sending_id" uuid,
	"leased_until" timestamp with time zone,
	"delivered_at" timestamp with time zone,
	"failing_since" timestamp with time zone,
	"failure" text
);
--> statement-breakpoint
ALTER TABLE "alerts" ADD COLUMN "first_severity" text;--> statement-breakpoint
ALTER TABLE "alerts" ADD COLUMN "silenced_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "alerts" ADD COLUMN "silence_ended_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "alerts" ADD COLUMN "closed_because" text;