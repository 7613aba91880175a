ALTER TABLE "alerts" ADD COLUMN "ownership" jsonb DEFAULT '{}'::jsonb NOT NULL;--> statement-breakpoint
ALTER TABLE "alerts" ADD COLUMN "first_acknowledged_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "instances" ADD COLUMN "pod" text;--> statement-breakpoint
ALTER TABLE "instances" ADD COLUMN "namespace" text;--> statement-breakpoint
ALTER TABLE "instances" ADD COLUMN "region" text;--> statement-breakpoint
ALTER TABLE "span_traits" ADD COLUMN "pod" text;--> statement-breakpoint
ALTER TABLE "span_traits" ADD COLUMN "namespace" text;--> statement-breakpoint
ALTER TABLE "span_traits" ADD COLUMN "region" text;