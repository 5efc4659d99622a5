// Package caddymodule is ctxgate as a Caddy module: the `ctxgate` directive
// and the handler http.handlers.ctxgate.
//
//	xcaddy build --with github.com/ctxgate/ctxgate/caddymodule
package caddymodule

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/ctxgate/ctxgate/internal/config"
)

func init() {
	caddy.RegisterModule(Handler{})
	caddy.RegisterModule(new(gateways))
}

// Handler serves a gateway's paths and passes every other request on.
type Handler struct {
	config.Config
	// Lines says where in a Caddyfile each part stands, for error messages.
	Lines sourceLines `json:"source_lines,omitempty"`
	// FilesDigest changes with the files that the configuration names. Caddy
	// skips the reload of an unchanged configuration, and would miss them.
	FilesDigest string `json:"files_digest,omitempty"`

	instance *instance
	handover *handover // nil outside an HTTP server
}

// CaddyModule returns the module's information.
func (Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.ctxgate", New: func() caddy.Module { return new(Handler) }}
}

// Provision checks the configuration. The gateway starts with Caddy's apps.
func (h *Handler) Provision(ctx caddy.Context) error {
	all, err := ctx.App(appID)
	if err != nil {
		return err
	}
	if err := h.resolveLocation(); err != nil {
		return h.locate(err)
	}
	if h.instance, err = all.(*gateways).add(ctx, h.Config); err != nil {
		return h.locate(err)
	}
	// Caddy waits for open streams before it exits, and they wait for this.
	if server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok {
		server.RegisterOnShutdown(h.instance.retire)
		h.handover, err = newHandover(ctx, server)
	}
	return err
}

func (h *Handler) resolveLocation() (err error) {
	if h.Postgres, err = expand(h.Postgres); err != nil {
		return &config.Error{Part: "store", Err: err}
	}
	if h.DataDir == "" {
		h.DataDir = filepath.Join(caddy.AppDataDir(), "ctxgate")
	} else if h.DataDir, err = expand(h.DataDir); err != nil {
		return &config.Error{Part: "data_dir", Err: err}
	}
	h.DataDir, err = filepath.Abs(h.DataDir)
	return err
}

// locate puts a mistake's file and line before it.
func (h *Handler) locate(err error) error {
	if mistake, ok := errors.AsType[*config.Error](err); ok && h.Lines != nil {
		return fmt.Errorf("%s: %w", h.Lines.find(mistake.Part, mistake.Err), err)
	}
	return err
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if err := h.instance.start(); err != nil { // Caddy starts its apps in no fixed order
		return caddyhttp.Error(http.StatusServiceUnavailable, err)
	}
	h.handover.announce(w)
	if !h.instance.Router.Serves(r.URL.Path) {
		return next.ServeHTTP(w, r)
	}
	h.instance.Router.ServeHTTP(w, r)
	return nil
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
