ALTER TABLE "pools" DROP COLUMN "move_phase";
ALTER TABLE "pools" DROP COLUMN "move_attempt";
ALTER TABLE "pools" DROP COLUMN "move_generation";
