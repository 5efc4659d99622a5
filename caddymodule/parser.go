package caddymodule

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/dustin/go-humanize"

	"github.com/ctxgate/ctxgate/internal/config"
)

// parser reads a ctxgate block by tables of options. No message of its quotes
// an option's value, which may be a secret.
type parser struct {
	httpcaddyfile.Helper
	lines sourceLines
	part  string   // the auth or upstream block that is being read
	files []string // what the block names, apart from skills files
}

// option is one subdirective.
type option struct {
	// usage shows its arguments. Words in brackets are optional, and a last
	// word that ends in dots repeats.
	usage   string
	repeats bool
	read    func(arguments []string) error
}

type options map[string]option

func (p *parser) position() string { return fmt.Sprintf("%s:%d", p.File(), p.Line()) }

func (p *parser) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", p.position(), fmt.Sprintf(format, args...))
}

// block reads the block that follows, if there is one.
func (p *parser) block(known options) error {
	seen := map[string]bool{}
	for nesting := p.Nesting(); p.NextBlock(nesting); {
		name := p.Val()
		o, found := known[name]
		if !found {
			return p.errorf("the option %.40q is not known here; use %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		} else if seen[name] && !o.repeats {
			return p.errorf("%s is given twice; keep one", name)
		}
		if seen[name] = true; nesting == 0 && p.lines[name] == "" {
			p.mark(name)
		}
		if nesting == 0 {
			p.part = ""
		}
		if err := p.option(name, o); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) option(name string, o option) error {
	if o.usage == ownSyntax {
		p.markOption(name, nil)
		return o.read(nil)
	}
	arguments, words := p.RemainingArgs(), strings.Fields(o.usage)
	least := len(words) - strings.Count(o.usage, "[")
	if len(arguments) < least || len(arguments) > len(words) && !strings.Contains(o.usage, "...") {
		return p.errorf("write it as `%s`", strings.TrimSpace(name+" "+o.usage))
	}
	p.markOption(name, arguments)
	if err := o.read(arguments); err != nil {
		return err
	}
	if p.NextBlock(p.Nesting()) {
		return p.errorf("%s takes no block", name)
	}
	return nil
}

// ownSyntax is the usage of an option that reads its own tokens.
const ownSyntax = "*"

func text[T ~string](usage string, into *T) option {
	return option{usage: usage, read: func(a []string) error { *into = T(a[0]); return nil }}
}

func list(usage string, into *[]string) option {
	return option{usage: usage + "...", repeats: true, read: func(a []string) error { *into = append(*into, a...); return nil }}
}

func pairs(usage string, into *map[string]string) option {
	return option{usage: usage, repeats: true, read: func(a []string) error {
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[a[0]] = a[1]
		return nil
	}}
}

// parsed is an option of one argument that may be malformed.
func parsed[T any](p *parser, usage, remedy string, into *T, parse func(string) (T, bool)) option {
	return option{usage: usage, read: func(a []string) error {
		value, ok := parse(strings.Join(a, ""))
		if !ok {
			return p.errorf("write %s", remedy)
		}
		*into = value
		return nil
	}}
}

func (p *parser) flag(into *bool) option {
	return parsed(p, "[on|off]", "on or off", into, func(word string) (bool, bool) {
		on := slices.Contains([]string{"", "on", "true"}, strings.ToLower(word))
		return on, on || slices.Contains([]string{"off", "false"}, strings.ToLower(word))
	})
}

func (p *parser) count(into *int) option {
	return parsed(p, "NUMBER", "a positive whole number", into, func(word string) (int, bool) {
		count, err := strconv.Atoi(word)
		return count, err == nil && count > 0
	})
}

func size[T int | int64](p *parser, into *T) option {
	return parsed(p, "SIZE", "a size such as 8MiB", into, func(word string) (T, bool) {
		bytes, err := humanize.ParseBytes(word)
		return T(bytes), err == nil && bytes > 0 && bytes < math.MaxInt
	})
}

func (p *parser) duration(into *config.Duration) option {
	return parsed(p, "DURATION", "a duration such as 30s, 5m or 7d", into, func(word string) (config.Duration, bool) {
		duration, err := caddy.ParseDuration(word)
		return config.Duration(duration), err == nil && duration > 0
	})
}

// path reads a path relative to the Caddyfile, wherever Caddy is started.
func (p *parser) path(written string) string {
	if filepath.IsAbs(written) || strings.HasPrefix(written, "{") || strings.Contains(written, "://") {
		return written
	}
	absolute, _ := filepath.Abs(filepath.Join(filepath.Dir(p.File()), written)) // fails only without a working directory
	return absolute
}

// watched is path for a file that is read when the configuration loads.
func (p *parser) watched(written string) string {
	p.files = append(p.files, p.path(written))
	return p.path(written)
}

func mapped(usage string, into *string, convert func(string) string) option {
	return option{usage: usage, read: func(a []string) error { *into = convert(a[0]); return nil }}
}

// nested is an option that is only a block.
func (p *parser) nested(known options) option {
	return option{read: func([]string) error { return p.block(known) }}
}
