package catalog

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/skill"
)

func TestTwoToolsNeverShareTheNameThatAClashGivesThem(t *testing.T) {
	c := &Catalog{Options: Options{Log: slog.New(slog.DiscardHandler)}}
	for name, tools := range map[string][]string{"a": {"b__c"}, "a__b": {"c"}, "other": {"b__c", "c"}} {
		service, listed := NewService(config.Upstream{Name: name}, nil, nil), &listing{}
		for _, tool := range tools {
			listed.skills = append(listed.skills, (&lister{Catalog: c, service: service}).listedSkill(skill.Tool, tool, []byte(`{}`)))
		}
		f := newFeed(c, service)
		f.listing.Store(listed)
		c.feeds = append(c.feeds, f)
	}
	c.rebuild()
	var names []string
	for _, s := range c.shared.Load().all(skill.Tool) {
		names = append(names, s.Name)
	}
	if want := []string{"other__b__c", "other__c"}; !slices.Equal(names, want) {
		t.Errorf("offered %q, want %q", names, want)
	}
}
