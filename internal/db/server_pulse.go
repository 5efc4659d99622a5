package db

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	pulseInterval = 250 * time.Millisecond
	// silenceLimit is how long the server may leave a ping unanswered.
	silenceLimit = 3 * time.Second
	// statementLimit ends a statement on a server that does answer pings.
	statementLimit = time.Minute
)

var errSilent = errors.New("PostgreSQL does not answer")

// pulse pings the server on a connection of its own. That tells a long statement
// from a dead server, so that the first may go on and the second fails quickly.
type pulse struct {
	pool *pgxpool.Pool
	conn *pgx.Conn
	// heard is cancelled and replaced each time that the server is found silent.
	heard atomic.Pointer[context.Context]
	stop  func()
}

func startPulse(pool *pgxpool.Pool) *pulse {
	ctx, cancel := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	p := &pulse{pool: pool, stop: func() { cancel(); beating.Wait() }}
	giveUp := p.listen(ctx)
	beating.Go(func() {
		for ticks := time.Tick(pulseInterval); ctx.Err() == nil; {
			select {
			case <-ticks:
				if err := p.ping(ctx); pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded) {
					waiting := giveUp
					giveUp = p.listen(ctx)
					waiting()
				}
			case <-ctx.Done():
			}
		}
		if p.conn != nil {
			_ = p.conn.Close(ctx) // with ctx over, it does not wait for the server
		}
	})
	return p
}

func (p *pulse) listen(ctx context.Context) (giveUp func()) {
	heard, giveUp := context.WithCancel(ctx)
	p.heard.Store(&heard)
	return giveUp
}

// ping also empties the pool when its connection is lost, since the others will have been too.
func (p *pulse) ping(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	if p.conn == nil {
		p.conn, err = pgx.ConnectConfig(ctx, p.pool.Config().ConnConfig)
	} else if err = p.conn.Ping(ctx); err != nil {
		_ = p.conn.Close(ctx) // it is broken already
		p.conn = nil
		go p.pool.Reset() // closing waits for the server
	}
	return err
}

// bound runs work that waits on the server, and gives its error the public form.
func (p *pulse) bound(ctx context.Context, work func(context.Context) error) error {
	heard := *p.heard.Load()
	ctx, cancel := context.WithTimeout(ctx, statementLimit)
	defer cancel()
	defer context.AfterFunc(heard, cancel)()
	err := work(ctx)
	if err != nil && heard.Err() != nil {
		err = errSilent
	}
	return public(err)
}
