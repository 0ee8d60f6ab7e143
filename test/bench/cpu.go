package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sys/unix"
)

// cpuOf returns the processor time that running processes have used.
func cpuOf(pids ...int) (total time.Duration) {
	for _, pid := range pids {
		var used unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|2), &used) == nil { // as clock_getcpuclockid(3)
			total += time.Duration(used.Nano())
		}
	}
	return total
}

// Places in /proc/PID/stat, after the process's name.
const statParent, statReapedUser, statReapedSystem = 1, 13, 14

func statOf(pid int, places ...int) (sum int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	for place, field := range strings.Fields(rest) {
		for _, wanted := range places {
			if number, _ := strconv.Atoi(field); place == wanted {
				sum += number
			}
		}
	}
	return sum
}

// cpuOfChildren returns what a process's children have used. Those that have
// ended count in steps of 10 ms.
func cpuOfChildren(parent int) time.Duration {
	list := func() string {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", parent))
		return string(children)
	}
	for {
		children := list()
		total := time.Duration(statOf(parent, statReapedUser, statReapedSystem)) * 10 * time.Millisecond
		for child := range strings.FieldsSeq(children) {
			pid, _ := strconv.Atoi(child)
			total += cpuOf(pid)
		}
		if list() == children {
			return total
		}
	}
}

// postmaster starts PostgreSQL if need be, and returns the parent of its processes.
func (h *harness) postmaster(ctx context.Context) (int, error) {
	database, err := h.createDatabase(ctx)
	if err != nil {
		return 0, err
	}
	conn, err := pgx.Connect(ctx, database.Reveal())
	if err != nil {
		return 0, err
	}
	parent := statOf(int(conn.PgConn().PID()), statParent)
	if parent == 0 {
		err = errors.New("cannot find PostgreSQL's processes")
	}
	return parent, errors.Join(err, conn.Close(ctx))
}
