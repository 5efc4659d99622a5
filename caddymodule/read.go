package caddymodule

import (
	"encoding/json"
	"errors"
	"log/slog"
	"reflect"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// Find returns the distinct gateways of a Caddy configuration in its JSON
// form, without loading it. It is for commands that work beside a server.
func Find(caddyJSON []byte) ([]*Handler, error) {
	root, err := rawjson.Parse(caddyJSON, 0)
	if err != nil {
		return nil, err
	}
	var found []*Handler
	for pending := []*rawjson.Node{root}; len(pending) > 0; pending = pending[1:] {
		if pending[0].Get("handler").Text() != "ctxgate" {
			for _, member := range pending[0].Members() {
				pending = append(pending, member.Value)
			}
			continue
		}
		h := new(Handler)
		if err := errors.Join(json.Unmarshal(pending[0].Bytes(), h), h.resolveLocation()); err != nil {
			return nil, h.locate(err)
		}
		if !slices.ContainsFunc(found, func(other *Handler) bool { return reflect.DeepEqual(other.Config, h.Config) }) {
			found = append(found, h)
		}
	}
	return found, nil
}

// Prepare builds the handler's gateway outside a server, logging to log. The
// caller closes it.
func (h *Handler) Prepare(log slog.Handler) (*app.App, error) { return h.Build(log, app.Prepare) }

// Build is Prepare by other means.
func (h *Handler) Build(log slog.Handler, build func(config.Config, app.Host) (*app.App, error)) (*app.App, error) {
	logs.Store(&log)
	var caddyContext caddy.Context
	if slices.ContainsFunc(h.Upstreams, func(u config.Upstream) bool { return u.ReverseProxy != nil }) {
		var err error
		if caddyContext, err = caddy.ProvisionContext(&caddy.Config{Admin: &caddy.AdminConfig{Disabled: true}}); err != nil {
			return nil, err
		}
		caddyContext = caddyContext.WithValue(caddyhttp.ServerCtxKey, new(caddyhttp.Server))
	}
	prepared, err := build(h.Config, newHost(caddyContext))
	return prepared, h.locate(err)
}
