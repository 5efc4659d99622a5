package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/caddymodule"
	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/policy"
)

type pinner struct {
	target
	check    bool
	context  []string
	upstream string   // empty for all
	tools    []string // empty for all
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "pin",
		Usage: "[--check] [--context FIELD=VALUE] [UPSTREAM [TOOL...]]",
		Short: "Accepts the upstreams' tool definitions into a lock file",
		Long: `Asks the upstreams for their tools, shows what is new, changed or gone, and
writes the lock file. With that file the gateway withholds every tool that is
new or has changed. Name an upstream, or some of its tools, to accept only those.`,
		CobraFunc: func(cmd *cobra.Command) {
			p := new(pinner)
			p.addFlags(cmd)
			cmd.Flags().BoolVar(&p.check, "check", false, "Write nothing, and fail if anything differs")
			cmd.Flags().StringArrayVar(&p.context, "context", nil, "List as a caller with this `FIELD=VALUE`, such as tenant_id=acme; may be repeated")
			cmd.RunE = func(cmd *cobra.Command, names []string) error {
				if len(names) > 0 {
					p.upstream, p.tools = names[0], names[1:]
				}
				return p.run(cmd)
			}
		},
	})
}

func (p *pinner) run(cmd *cobra.Command) error {
	handler, err := p.handler()
	if err != nil {
		return err
	}
	path, err := lockPath(handler)
	if err != nil {
		return err
	}
	gateway, err := handler.Prepare(terminalLog(cmd))
	if err != nil {
		return err
	}
	defer gateway.Close()
	surveys, err := p.survey(cmd.Context(), gateway)
	if err != nil {
		return err
	}
	changes, unread := p.changes(gateway, surveys)
	for _, change := range changes {
		fmt.Fprint(cmd.OutOrStdout(), change)
	}
	if p.check && len(changes) > 0 {
		return errors.Join(unread, fmt.Errorf("%d tools differ from %s; accept them with `ctxgate pin`", len(changes), path))
	}
	return errors.Join(unread, accept(cmd.OutOrStdout(), gateway.Catalog.Lock, changes, path))
}

// lockPath is the file that the gateway reads, or will once it exists.
func lockPath(handler *caddymodule.Handler) (string, error) {
	if handler.Lock != "" {
		return handler.Lock, nil
	} else if block := handler.Lines["ctxgate"]; block != "" {
		return filepath.Join(filepath.Dir(block), caddymodule.DefaultLock), nil
	}
	return "", errors.New(`the gateway would not read a lock file; name one with "lock" in its handler`)
}

// survey is what one upstream lists.
type survey struct {
	service *catalog.Service
	tools   catalog.Definitions
	err     error
}

func (p *pinner) survey(ctx context.Context, gateway *app.App) ([]survey, error) {
	fields, err := p.fields()
	if err != nil {
		return nil, err
	}
	var surveys []survey
	for _, service := range gateway.Catalog.Services {
		if service.Client != nil && cmp.Or(p.upstream, service.Name) == service.Name {
			surveys = append(surveys, survey{service: service})
		}
	}
	if len(surveys) == 0 {
		return nil, fmt.Errorf("%s has no upstream%s that lists tools", p.file, strings.TrimRight(" "+p.upstream, " "))
	}
	var fetches sync.WaitGroup
	for i := range surveys {
		s := &surveys[i]
		fetches.Go(func() { s.tools, s.err = gateway.Catalog.FetchTools(ctx, s.service, fields) })
	}
	fetches.Wait()
	return surveys, nil
}

func (p *pinner) fields() (fields policy.Fields, err error) {
	for _, pair := range p.context {
		name, value, _ := strings.Cut(pair, "=")
		if value == "" {
			return nil, fmt.Errorf("--context %s: write it as FIELD=VALUE", name)
		}
		if fields, err = fields.Add(rawjson.Object().Set(name, rawjson.String(value)).Bytes(), "--context"); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// changes lists what is to be accepted. The error names what could not be looked at.
func (p *pinner) changes(gateway *app.App, surveys []survey) (changes []catalog.Change, unread error) {
	lock := gateway.Catalog.Lock
	for _, s := range surveys {
		if s.err != nil {
			unread = errors.Join(unread, fmt.Errorf("the entries of %s are kept as they were: %w", s.service.Name, s.err))
			continue
		}
		for _, tool := range p.tools {
			if s.tools[tool] == nil && lock[s.service.Name][tool] == nil {
				unread = errors.Join(unread, fmt.Errorf("%s lists no tool %q; give its name without the prefix", s.service.Name, tool))
			}
		}
		// What one caller is not shown may still be another's.
		partial := len(p.context) > 0 || s.service.Lists == config.PerOwner
		for _, change := range lock.Compare(s.service.Name, s.tools) {
			if slices.Contains(p.tools, change.Tool) || len(p.tools) == 0 && (change.Listed != nil || !partial) {
				changes = append(changes, change)
			}
		}
	}
	if p.upstream == "" && p.path == "" { // several gateways may share the file
		for _, name := range slices.Sorted(maps.Keys(lock)) {
			if gateway.Catalog.Service(name) == nil {
				changes = append(changes, lock.Compare(name, nil)...)
			}
		}
	}
	return changes, unread
}

func accept(out io.Writer, lock catalog.Lock, changes []catalog.Change, path string) error {
	if len(changes) == 0 {
		fmt.Fprintln(out, "There is nothing to accept.")
		return nil
	}
	if err := lock.With(changes).Write(path); err != nil {
		return err
	}
	fmt.Fprintf(out, "Wrote %s. Reload the gateway to use it.\n", path)
	return nil
}
