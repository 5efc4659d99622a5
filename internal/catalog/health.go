package catalog

import (
	"slices"
	"time"
)

// State is what the gateway knows of an upstream from asking for its lists.
type State string

// The states.
const (
	Up        State = "up"
	Down      State = "down"
	PerCaller State = "per_caller" // it is asked only in a caller's name
	NotProbed State = "not_probed" // it has no lists to ask for
)

// Health is an upstream's state.
type Health struct {
	Name    string    `json:"name"`
	Kind    string    `json:"kind"`
	State   State     `json:"state"`
	Checked time.Time `json:"checked,omitzero"`
	Error   string    `json:"error,omitempty"`
}

// Health gives each upstream's state, as of the last time that it was asked.
func (c *Catalog) Health() []Health {
	all := make([]Health, len(c.Services))
	for i, service := range c.Services {
		all[i] = Health{Name: service.Name, Kind: service.Kind, State: NotProbed}
		if at := slices.IndexFunc(c.feeds, func(f *feed) bool { return f.service == service }); at >= 0 && service.SpeaksMCP() {
			c.feeds[at].describe(&all[i])
		}
	}
	return all
}

// Up reports, for each upstream that the gateway lists itself, whether it last answered.
func (c *Catalog) Up() map[string]bool {
	up := map[string]bool{}
	for _, health := range c.Health() {
		if health.State == Up || health.State == Down {
			up[health.Name] = health.State == Up
		}
	}
	return up
}

func (f *feed) describe(health *Health) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch health.Checked = f.fetched; {
	case f.personal.Load():
		health.State = PerCaller
	case f.failure != nil:
		health.State, health.Error = Down, f.failure.Error()
	case f.fetched.IsZero():
		health.State, health.Error = Down, "it has not answered yet"
	default:
		health.State = Up
	}
}
