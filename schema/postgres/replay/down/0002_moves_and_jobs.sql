ALTER TABLE "buckets" DROP COLUMN "move_phase";
ALTER TABLE "buckets" DROP COLUMN "move_attempt";
ALTER TABLE "buckets" DROP COLUMN "move_generation";
