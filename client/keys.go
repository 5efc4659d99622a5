package client

import (
	"context"
	"crypto/ecdsa"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwk"
	"golang.org/x/sync/singleflight"
)

const (
	loadTimeout  = 10 * time.Second
	maxKeysBytes = 1 << 20
	// loadSpacing keeps made-up key ids from flooding the gateway. It is also how
	// long a replica can go on serving the keys from before a rotation.
	loadSpacing = 500 * time.Millisecond
	// maxKeysAge is how long a key is taken after the gateway has withdrawn it.
	maxKeysAge = 30 * time.Second
	// recheckWait is how long a request with a known key waits for a slow gateway.
	recheckWait = time.Second
)

// keys follows the gateway's current keys.
type keys struct {
	url     string
	client  *http.Client
	current atomic.Pointer[keySet]
	loads   singleflight.Group
}

type keySet struct {
	byID map[string]*ecdsa.PublicKey
	// asked is when the last load ended, even if it failed and these are older.
	asked time.Time
}

func newKeys(url string, transport http.RoundTripper) *keys {
	k := &keys{url: url, client: &http.Client{
		Transport: transport, Timeout: loadTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	k.current.Store(new(keySet))
	return k
}

// find asks twice for a key that it does not know, since the first answer may be
// older than the key, or from a replica that lags.
func (k *keys) find(ctx context.Context, id string) (*ecdsa.PublicKey, error) {
	if set := k.current.Load(); set.byID[id] != nil && time.Since(set.asked) > maxKeysAge {
		brief, cancel := context.WithTimeout(context.Background(), recheckWait)
		defer cancel()
		_ = k.refresh(brief) // known keys outlast an outage
	}
	for loads := 0; ; loads++ {
		if key := k.current.Load().byID[id]; key != nil {
			return key, nil
		} else if loads == 2 {
			return nil, invalid("it is not signed by a current key of the gateway's")
		} else if err := k.refresh(ctx); err != nil {
			return nil, fmt.Errorf("load the gateway's keys: %w", err)
		}
	}
}

// refresh waits for the load that is under way, or begins one. All who wait
// share it, so no caller's ctx can end it.
func (k *keys) refresh(ctx context.Context) error {
	loaded := k.loads.DoChan("", func() (any, error) {
		known := k.current.Load()
		time.Sleep(time.Until(known.asked.Add(loadSpacing)))
		byID, err := k.load()
		if err != nil {
			byID = known.byID
		}
		k.current.Store(&keySet{byID, time.Now()})
		return nil, err
	})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case outcome := <-loaded:
		return outcome.Err
	}
}

func (k *keys) load() (map[string]*ecdsa.PublicKey, error) {
	response, err := k.client.Get(k.url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("jwks.json answered %s; check that the gateway's URL ends in its path, such as /mcp", response.Status)
	}
	published, err := jwk.ParseReader(io.LimitReader(response.Body, maxKeysBytes))
	if err != nil {
		return nil, err
	}
	byID := map[string]*ecdsa.PublicKey{}
	for i := range published.Len() {
		entry, _ := published.Key(i)
		id, _ := entry.KeyID()
		byID[id] = new(ecdsa.PublicKey)
		if err := jwk.Export(entry, byID[id]); err != nil {
			return nil, err
		}
	}
	return byID, nil
}
