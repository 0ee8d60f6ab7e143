// Command tarn is a durable, private, shared memory for coding agents.
package main

import (
	"os"

	"github.com/tarnmem/tarn/app"
)

func main() { os.Exit(app.Main(os.Args[1:])) }
