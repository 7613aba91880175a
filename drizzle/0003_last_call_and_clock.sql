ALTER TABLE "servers" ADD COLUMN "last_call_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "servers" ADD COLUMN "clock_behind_ms" double precision;--> statement-breakpoint
ALTER TABLE "servers" ADD COLUMN "clock_behind_at" timestamp with time zone;