ALTER TABLE "pools" ADD COLUMN "move_generation" bigint NOT NULL DEFAULT 0;
ALTER TABLE "pools" ADD COLUMN "move_attempt" bigint NOT NULL DEFAULT 0;
ALTER TABLE "pools" ADD COLUMN "move_phase" bigint NOT NULL DEFAULT 0;
