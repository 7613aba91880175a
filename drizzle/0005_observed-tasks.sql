ALTER TABLE "job_events" ADD COLUMN "observer" text;--> statement-breakpoint
ALTER TABLE "jobs" ADD COLUMN "observer" text;--> statement-breakpoint
ALTER TABLE "jobs" ADD COLUMN "waiting_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "jobs" ADD COLUMN "waited_ms" double precision;