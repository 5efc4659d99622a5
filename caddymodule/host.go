package caddymodule

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2"

	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/metrics"
	"github.com/ctxgate/ctxgate/internal/telemetry"
)

func newHost(ctx caddy.Context) app.Host {
	return app.Host{
		Expand: expand, Metrics: collectors(), Placeholder: readPlaceholder, Share: share, Log: slog.New(telemetry.LogHandler(currentLog{})),
		Proxy: func(u *config.Upstream) (http.RoundTripper, error) { return newUpstreamProxy(ctx, u) },
	}
}

// collectors keep their counts over reloads, each of which has a new registry.
var collectors = sync.OnceValue(metrics.New)

// placeholder matches an escaped brace, or what is known before any request.
// Other braces, as in a JSON value, are text.
var placeholder = regexp.MustCompile(`\\[{}]|\{(env|file|system)\.[^{}]+\}`)

// expand refuses an empty value: a missing secret should stop the load.
func expand(setting string) (expanded string, err error) {
	expanded = placeholder.ReplaceAllStringFunc(setting, func(match string) string {
		if match[0] == '\\' {
			return match[1:]
		}
		value, _ := caddy.NewReplacer().GetString(strings.Trim(match, "{}"))
		if value == "" {
			err = fmt.Errorf("%s is empty or cannot be read; set it before the gateway starts", match)
		}
		return value
	})
	return expanded, err
}

// pool holds what outlives a reload.
var pool = caddy.NewUsagePool()

type pooled struct{ io.Closer }

func (p pooled) Destruct() error { return p.Close() }

func share(key any, open func() (io.Closer, error)) (io.Closer, func(), error) {
	value, _, err := pool.LoadOrNew(key, func() (caddy.Destructor, error) {
		opened, err := open()
		return pooled{opened}, err
	})
	if err != nil {
		return nil, nil, err
	}
	return value.(pooled).Closer, func() {
		if _, err := pool.Delete(key); err != nil {
			slog.New(currentLog{}).Warn("closing failed", "error", err.Error())
		}
	}, nil
}
