CREATE TABLE "error_sightings" (
	"server_id" integer NOT NULL,
	"outcome" "outcome" NOT NULL,
	"message" text NOT NULL,
	"first_at" timestamp with time zone NOT NULL,
	"first_version" text,
	"last_at" timestamp with time zone NOT NULL,
	CONSTRAINT "error_sightings_server_id_outcome_message_pk" PRIMARY KEY("server_id","outcome","message")
);
--> statement-breakpoint
ALTER TABLE "span_traits" ADD COLUMN "until" timestamp with time zone;--> statement-breakpoint
INSERT INTO "stored_settings" ("name", "value") SELECT 'upgraded_at', floor(extract(epoch FROM now()) * 1000) WHERE EXISTS (SELECT FROM "servers");
