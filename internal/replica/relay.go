package replica

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"net/http"
	"time"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
)

// connectionLife is how long the holder of a connection is on record. One that
// is still in use then is claimed again.
const connectionLife = 30 * 24 * time.Hour

// Client is an upstream that may keep a process or a session for its callers.
type Client interface {
	upstream.Upstream
	Stateless() bool
}

// Relay is an upstream whose process or session, for each owner, is in one
// replica. The others send it their approved requests, so that a caller meets the
// same state wherever its requests arrive.
type Relay struct {
	Client Client
	// Service is the same in the replicas that have the same upstream.
	Service string
	// Shared says that one process or session serves all owners.
	Shared bool
	// Node and Holds are nil in a command, which relays nothing.
	Node  *Node
	Holds *Holds
	// Stopping ends the subscriptions of other replicas, which then make them again.
	Stopping context.Context
}

func (r *Relay) hold(owner string) Hold {
	if r.Shared {
		owner = ""
	}
	return Hold{Name: r.Node.options.Sealer.Pseudonym(r.Service + owner), Expires: time.Now().Add(connectionLife)}
}

// Do implements upstream.Upstream.
func (r *Relay) Do(ctx context.Context, request *upstream.Request, sink upstream.Sink) (result *rawjson.Node, err error) {
	if r.Node == nil || request.Owner == "" || r.Client.Stateless() {
		return r.Client.Do(ctx, request, sink)
	}
	routing, abandoned := ctx, ctx.Err() != nil
	if abandoned { // such a request frees a call that waits for input
		var cancel context.CancelFunc
		routing, cancel = context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
	}
	here, err := r.Holds.Route(routing, r.hold(request.Owner), func(holder string) (err error) {
		result, err = r.send(routing, holder, newOrder(request, abandoned), sink)
		return err
	})
	if here {
		return r.Client.Do(ctx, request, sink)
	}
	return result, err
}

func (r *Relay) send(ctx context.Context, holder string, o *order, sink upstream.Sink) (*rawjson.Node, error) {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(o); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/", nil)
	if err != nil {
		return nil, err
	}
	response, err := r.Node.send(holder, r.Service, request, body.Bytes())
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	for reports := gob.NewDecoder(response.Body); ; {
		var next report
		switch err := reports.Decode(&next); {
		case err != nil:
			return nil, lost(ctx, err)
		case next.Streaming:
			sink.Streaming()
		case next.Method != "":
			sink.Notify(next.Method, rawjson.Raw(next.JSON))
		default:
			return next.outcome()
		}
	}
}

// ServeHTTP makes another replica's request of the upstream.
func (r *Relay) ServeHTTP(w http.ResponseWriter, received *http.Request) {
	ctx, cancel := context.WithCancel(received.Context())
	defer cancel()
	var o order
	if gob.NewDecoder(received.Body).Decode(&o) != nil {
		Decline(w)
		return
	}
	request, reports := o.request(), &reporter{gob.NewEncoder(impatientWriter{w}), cancel}
	err := r.Holds.Confirm(ctx, r.hold(o.Owner))
	if errors.Is(err, ErrNotThere) || r.Node.options.Leaving() && !continues(request) {
		Decline(w)
		return
	}
	if o.Abandoned {
		cancel()
	} else if o.Method == mcp.Listen {
		defer context.AfterFunc(r.Stopping, cancel)()
	}
	if request.Recipient != nil {
		request.Recipient.Served = ctx.Done()
	}
	var result *rawjson.Node
	if err == nil {
		result, err = r.Client.Do(ctx, request, reports)
	}
	reports.send(newOutcome(result, err))
}

// continues reports whether no other replica could take the request over.
func continues(request *upstream.Request) bool {
	return request.Params.Get("requestState").Given() || request.Params.Get("taskId").Given()
}
