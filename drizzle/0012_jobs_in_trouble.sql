ALTER TABLE "jobs" ADD COLUMN "stateless_at" timestamp with time zone;--> statement-breakpoint
CREATE INDEX "jobs_not_ready" ON "jobs" USING btree ("ended_at") WHERE outcome <> 'ok';--> statement-breakpoint
CREATE INDEX "jobs_unfetched" ON "jobs" USING btree ("ended_at") WHERE outcome = 'ok' and fetched_at is null;