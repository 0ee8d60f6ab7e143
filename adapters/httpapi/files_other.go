//go:build !unix

package httpapi

import "math"

func spareFiles() int { return math.MaxInt32 }
