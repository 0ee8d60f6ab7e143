ALTER TABLE "buckets" ADD COLUMN "move_generation" bigint NOT NULL DEFAULT 0;
ALTER TABLE "buckets" ADD COLUMN "move_attempt" bigint NOT NULL DEFAULT 0;
ALTER TABLE "buckets" ADD COLUMN "move_phase" bigint NOT NULL DEFAULT 0;
