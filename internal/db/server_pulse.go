package db

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	pulseInterval = 250 * time.Millisecond
	// silenceLimit is how long the server may leave a ping or a new connection unanswered.
	silenceLimit = 3 * time.Second
	// statementLimit ends a statement on a server that does answer pings.
	statementLimit = time.Minute
)

var errSilent = errors.New("PostgreSQL does not answer")

// pulse pings the server on a connection of its own. That tells a long statement
// from a dead server, so that the first may go on and the second fails quickly.
type pulse struct {
	config *pgx.ConnConfig
	conn   *pgx.Conn
	limit  time.Duration // of a statement
	// heard ends when the server falls silent, and is replaced when it answers again.
	heard  atomic.Pointer[context.Context]
	giveUp context.CancelFunc
	stop   func()
}

func newPulse(config *pgx.ConnConfig) *pulse {
	p := &pulse{config: config, limit: statementLimit}
	p.listen()
	return p
}

func (p *pulse) listen() {
	heard, giveUp := context.WithCancel(context.Background())
	p.giveUp = giveUp
	p.heard.Store(&heard)
}

func (p *pulse) start(pool *pgxpool.Pool) {
	ctx, cancel := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	p.stop = func() { cancel(); beating.Wait() }
	beating.Go(func() {
		for ticks := time.Tick(pulseInterval); ctx.Err() == nil; {
			select {
			case <-ticks:
				p.beat(ctx, pool)
			case <-ctx.Done():
			}
		}
		if p.conn != nil {
			_ = p.conn.Close(context.Background()) // it waits for no answer
		}
	})
}

func (p *pulse) beat(ctx context.Context, pool *pgxpool.Pool) {
	var err error
	if p.conn == nil {
		p.conn, err = pgx.ConnectConfig(ctx, p.config)
	} else if err = p.ping(ctx); err != nil {
		p.conn = nil
		pool.Reset() // its connections will have been lost too
	}
	if pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded) {
		p.giveUp()
	} else if (*p.heard.Load()).Err() != nil {
		p.listen()
	}
}

func (p *pulse) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	err := p.conn.Ping(ctx)
	if err != nil {
		_ = p.conn.Close(ctx) // it is broken already
	}
	return err
}

// dial makes the pool's connections, which are cut when the server falls silent.
func (p *pulse) dial(ctx context.Context, network, address string) (net.Conn, error) {
	heard := *p.heard.Load()
	if heard.Err() != nil {
		return nil, errSilent
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(heard, cancel)()
	conn, err := p.config.DialFunc(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn, context.AfterFunc(heard, func() { _ = conn.Close() })}, nil
}

type watchedConn struct {
	net.Conn
	unwatch func() bool
}

func (c watchedConn) Close() error {
	c.unwatch()
	return c.Conn.Close()
}

type unhurriedKey struct{}

// Unhurried frees the statements of work under ctx from their time limit, which
// is for requests. An operator's command takes as long as its data needs.
func Unhurried(ctx context.Context) context.Context {
	return context.WithValue(ctx, unhurriedKey{}, true)
}

// bound runs work that waits on the server, and gives its error the public form.
func (p *pulse) bound(ctx context.Context, work func(context.Context) error) error {
	heard := *p.heard.Load()
	if ctx.Value(unhurriedKey{}) == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.limit)
		defer cancel()
	}
	err := work(ctx)
	if err != nil && heard.Err() != nil {
		err = errSilent
	}
	return public(err)
}
