// Package stats summarises repeated measurements.
package stats

import (
	"cmp"
	"slices"
)

// Percentile is the value that p in a hundred lie below, for p under 100.
func Percentile[T cmp.Ordered](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[len(values)*p/100]
}

// Median is the middle value, or the upper of the two.
func Median[T cmp.Ordered](values []T) T { return Percentile(values, 50) }
