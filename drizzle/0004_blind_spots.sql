ALTER TABLE "day_rollups" ADD COLUMN "blind_tool_errors" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "day_rollups" ADD COLUMN "blind_rpc_errors" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "hour_rollups" ADD COLUMN "blind_tool_errors" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "hour_rollups" ADD COLUMN "blind_rpc_errors" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "minute_rollups" ADD COLUMN "blind_tool_errors" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "minute_rollups" ADD COLUMN "blind_rpc_errors" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "spans" ADD COLUMN "blind_errors" smallint;--> statement-breakpoint
ALTER TABLE "spans" ADD COLUMN "call_blind_spots" smallint;--> statement-breakpoint
ALTER TABLE "tick_rollups" ADD COLUMN "blind_tool_errors" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "tick_rollups" ADD COLUMN "blind_rpc_errors" integer DEFAULT 0 NOT NULL;