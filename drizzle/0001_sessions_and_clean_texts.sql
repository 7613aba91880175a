CREATE TABLE "sessions" (
	"hash" text PRIMARY KEY NOT NULL,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "pending_upgrades" (
	"name" text PRIMARY KEY NOT NULL
);
--> statement-breakpoint
DROP TABLE "salts";
--> statement-breakpoint
INSERT INTO "pending_upgrades" VALUES ('clean_texts');
