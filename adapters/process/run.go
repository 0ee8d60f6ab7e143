package process

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// Run runs a program to its end, and returns its output. An error includes it.
func Run(ctx context.Context, program string, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	text := strings.TrimSpace(string(output))
	if err != nil && text != "" {
		err = fmt.Errorf("%s (%w)", text, err)
	}
	return text, err
}
