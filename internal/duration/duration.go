// Package duration gives settings a length of time that JSON spells as text.
package duration

import (
	"fmt"
	"time"
)

// Duration is written as in Go: "90s", "24h".
type Duration time.Duration

// MarshalText writes the duration.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads a positive duration.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a duration such as 30s, 5m or 24h", text)
	}
	*d = Duration(parsed)
	return nil
}
