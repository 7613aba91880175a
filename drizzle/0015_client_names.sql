CREATE TABLE "client_names" (
	"server_id" integer NOT NULL,
	"series_id" integer NOT NULL,
	"name" text NOT NULL,
	"last_at" timestamp with time zone NOT NULL,
	"folded_until" timestamp with time zone,
	CONSTRAINT "client_names_server_id_series_id_pk" PRIMARY KEY("server_id","series_id")
);
