package ledger

import (
	"cmp"
	"errors"
	"time"

	"github.com/ctxgate/ctxgate/internal/duration"
)

// The default limits, and the least size.
const (
	DefaultRetention = 30 * 24 * time.Hour
	DefaultMaxSize   = 1_000_000_000
	leastSize        = 1_000_000
)

// Config says what the ledger keeps. The zero value is the default.
type Config struct {
	// Off keeps no ledger at all.
	Off bool `json:"off,omitempty"`
	// Retention is how long a record is kept.
	Retention duration.Duration `json:"retention,omitempty"`
	// MaxSize bounds the file, in bytes. The oldest records make room.
	MaxSize int64 `json:"max_size,omitempty"`
	// Arguments and Results have a gateway add those to its records.
	Arguments bool `json:"arguments,omitempty"`
	Results   bool `json:"results,omitempty"`
}

// Validate refuses limits under which next to nothing would be kept.
func (c *Config) Validate() error {
	if c.retention() < time.Second {
		return errors.New("retention must be at least 1s; to keep nothing, write `ledger off`")
	} else if c.maxSize() < leastSize {
		return errors.New("max_size must be at least 1MB; to keep nothing, write `ledger off`")
	}
	return nil
}

// The methods below take nil for the default.

func (c *Config) retention() time.Duration {
	if c == nil {
		return DefaultRetention
	}
	return cmp.Or(time.Duration(c.Retention), DefaultRetention)
}

func (c *Config) maxSize() int64 {
	if c == nil {
		return DefaultMaxSize
	}
	return cmp.Or(c.MaxSize, DefaultMaxSize)
}

// A segment is dropped whole, so it holds a small part of either limit.
func (c *Config) grain() time.Duration { return min(c.retention()/10, time.Hour) }
func (c *Config) segmentBytes() int    { return int(min(c.maxSize()/16, segmentBytes)) }

// Configure applies the limits of gateways that share the ledger, until
// withdraw is called. Of all that stand, the longest retention and the largest
// size hold. While none do, nothing is deleted.
func (l *Ledger) Configure(configs ...Config) (withdraw func()) {
	l.changeLimits(func() { l.standing[&configs] = true })
	return func() { l.changeLimits(func() { delete(l.standing, &configs) }) }
}

func (l *Ledger) changeLimits(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	var widest *Config
	for configs := range l.standing {
		for _, c := range *configs {
			widest = cmp.Or(widest, new(Config))
			widest.Retention, widest.MaxSize = max(widest.Retention, duration.Duration(c.retention())), max(widest.MaxSize, c.maxSize())
		}
	}
	l.config.Store(widest)
	signal(l.tidy)
}
