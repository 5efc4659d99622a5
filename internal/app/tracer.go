package app

import (
	"context"
	"log/slog"

	"github.com/ctxgate/ctxgate/internal/telemetry"
)

type tracerKey struct{}

type tracer struct{ *telemetry.Tracer }

func openTracer(ctx context.Context, log *slog.Logger) (tracer, error) {
	opened, err := telemetry.New(ctx, log)
	return tracer{opened}, err
}

func (t tracer) Close() error { return t.Shutdown(context.Background()) }
