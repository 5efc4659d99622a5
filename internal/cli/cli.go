// Package cli is the ctxgate command line: a file for each command, joined
// with Caddy's in root.go.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/caddymodule"
)

const (
	configUsage  = "The configuration `FILE`"
	adapterUsage = "The configuration's `FORMAT`, if its name does not tell"
)

// target is the flags that pick a gateway.
type target struct {
	file, adapter, path string
}

func (t *target) addFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVarP(&t.file, "config", "c", "Caddyfile", configUsage)
	flags.StringVarP(&t.adapter, "adapter", "a", "", adapterUsage)
	flags.StringVar(&t.path, "gateway", "", "The gateway's `PATH` or data_dir, if the configuration has several")
}

// handler reads the gateway's configuration.
func (t *target) handler() (*caddymodule.Handler, error) {
	source, err := os.ReadFile(t.file)
	if err != nil {
		return nil, fmt.Errorf("%w; name the gateway's configuration with --config", err)
	}
	if t.adapter != "" || filepath.Ext(t.file) != ".json" {
		adapter := caddyconfig.GetAdapter(cmp.Or(t.adapter, "caddyfile"))
		if adapter == nil {
			return nil, fmt.Errorf("there is no adapter named %s", t.adapter)
		}
		if source, _, err = adapter.Adapt(source, map[string]any{"filename": t.file}); err != nil {
			return nil, err
		}
	}
	handlers, err := caddymodule.Find(source)
	handlers = slices.DeleteFunc(handlers, func(h *caddymodule.Handler) bool {
		return t.path != "" && t.path != h.WithDefaults().Path && t.path != h.DataDir
	})
	switch {
	case err != nil:
		return nil, err
	case len(handlers) == 0:
		return nil, fmt.Errorf("%s has no such ctxgate block", t.file)
	case len(handlers) > 1:
		return nil, errors.New("the configuration has several gateways; pick one with --gateway PATH or --gateway DATA_DIR")
	}
	return handlers[0], nil
}

// terminalLog shows warnings on standard error.
func terminalLog(cmd *cobra.Command) slog.Handler {
	return slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})
}
