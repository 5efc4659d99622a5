package client

import (
	"context"
	"crypto/ecdsa"
	"fmt"
	"io"
	"net/http"
	"slices"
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
)

// keys follows the gateway's key set.
type keys struct {
	url     string
	client  *http.Client
	current atomic.Pointer[keySet]

	loads    singleflight.Group // covers lastLoad
	lastLoad time.Time
}

// keySet has the newest key first, as the gateway lists them.
type keySet []*key

type key struct {
	id       string
	public   *ecdsa.PublicKey
	firstUse atomic.Pointer[time.Time]
}

func newKeys(url string, transport http.RoundTripper) *keys {
	k := &keys{url: url, client: &http.Client{
		Transport: transport, Timeout: loadTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	k.current.Store(new(keySet))
	return k
}

func (k *key) noteUse() {
	if k.firstUse.Load() == nil {
		k.firstUse.CompareAndSwap(nil, new(time.Now()))
	}
}

// usable finds a key, unless a newer one has been signing for longer than a
// token lives. The gateway publishes old keys for ever, for the sake of
// receipts, and a rotation must still end the use of one that has leaked.
func (s keySet) usable(id string) *key {
	for _, key := range s {
		if key.id == id {
			return key
		} else if since := key.firstUse.Load(); since != nil && time.Since(*since) > tokenLifetime+clockSkew {
			break
		}
	}
	return nil
}

// find waits for a load only if it does not know the key. It asks twice, since
// the first answer may be older than the key, or from a replica that lags.
func (k *keys) find(ctx context.Context, id string) (*key, error) {
	for loads := 0; ; loads++ {
		if key := k.current.Load().usable(id); key != nil {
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
		time.Sleep(time.Until(k.lastLoad.Add(loadSpacing)))
		set, err := k.load()
		if k.lastLoad = time.Now(); err == nil {
			k.current.Store(&set)
		}
		return nil, err
	})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case outcome := <-loaded:
		return outcome.Err
	}
}

func (k *keys) load() (set keySet, err error) {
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
	known := *k.current.Load()
	for i := range published.Len() {
		entry, _ := published.Key(i)
		read := &key{public: new(ecdsa.PublicKey)}
		if err := jwk.Export(entry, read.public); err != nil {
			return nil, err
		}
		read.id, _ = entry.KeyID()
		if at := slices.IndexFunc(known, func(old *key) bool { return old.id == read.id }); at >= 0 {
			read.firstUse.Store(known[at].firstUse.Load())
		}
		set = append(set, read)
	}
	return set, nil
}
