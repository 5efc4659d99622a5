package catalog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ctxgate/ctxgate/internal/skill"
)

// shelve puts a feed's new listing on the shared shelf. Feeds that wait their turn share one rebuild.
func (c *Catalog) shelve(f *feed) {
	c.merging.Lock()
	defer c.merging.Unlock()
	if f.shelved.Load() != f.listing.Load() {
		c.rebuild()
	}
}

// rebuild makes the shared shelf from the gateway's own skills and the feeds.
func (c *Catalog) rebuild() {
	claims := map[skillKey][]*Skill{}
	for _, s := range c.own {
		claims[s.key()] = append(claims[s.key()], s)
	}
	for _, feed := range c.feeds {
		current := feed.listing.Load()
		if current == nil {
			continue
		}
		defer feed.shelved.Store(current) // once the shelf is in place
		for _, s := range current.skills {
			claims[s.key()] = append(claims[s.key()], s)
		}
	}
	var skills, apart []*Skill
	for _, claimants := range claims {
		if len(claimants) == 1 {
			skills = append(skills, claimants[0])
		} else {
			apart = append(apart, c.tellApart(claimants, claims)...)
		}
	}
	c.shared.Store(newShelf(append(skills, c.withoutTwins(apart)...)))
}

// withoutTwins withholds the skills that renaming has given one name, as it
// does to the tool b__c of the upstream a, and the tool c of a__b.
func (c *Catalog) withoutTwins(apart []*Skill) []*Skill {
	bearers := map[skillKey]int{}
	for _, s := range apart {
		bearers[s.key()]++
	}
	return slices.DeleteFunc(apart, func(s *Skill) bool {
		if bearers[s.key()] > 1 {
			c.warnOnce("name clash", s, fmt.Errorf("it is withheld, since %s is taken too; give its upstream a `prefix`", s.Name))
		}
		return bearers[s.key()] > 1
	})
}

// tellApart settles a clash. The name goes to the one claimant that the
// operator wrote an entry for, or else to none, so that a call never reaches
// a tool other than the one meant. The others become UPSTREAM__NAME.
func (c *Catalog) tellApart(claimants []*Skill, claims map[skillKey][]*Skill) (apart []*Skill) {
	declared := slices.DeleteFunc(slices.Clone(claimants), func(s *Skill) bool { return s.Definition == undeclared })
	for _, s := range claimants {
		if s.source == nil || len(declared) == 1 && declared[0] == s {
			apart = append(apart, s)
			continue
		}
		if renamed := c.rename(s, func(key skillKey) bool { return claims[key] != nil }); renamed != nil {
			apart = append(apart, renamed)
		}
	}
	return apart
}

// rename reports that a skill has lost its name, and offers it as
// UPSTREAM__NAME. It returns nil if that cannot be.
func (c *Catalog) rename(s *Skill, taken func(skillKey) bool) *Skill {
	renamed := s.copyAs(s.Service.Name+"__"+s.Remote, s.Definition)
	if s.Kind == skill.Resource || taken(renamed.key()) {
		c.warnOnce("name clash", s, errors.New("it is withheld, since another upstream has it too; `deny` it in one"))
		return nil
	}
	c.warnOnce("name clash", s, fmt.Errorf("%s is taken, so it is offered as %s; give its upstream a `prefix`", s.Name, renamed.Name))
	return renamed
}

// copyAs offers what an upstream lists under another name and definition.
func (s *Skill) copyAs(name string, definition *skill.Definition) *Skill {
	return &Skill{
		Kind: s.Kind, Name: name, Remote: s.Remote, Definition: definition, Service: s.Service, Target: s.Target,
		catalog: s.catalog, source: s.source, flaw: s.flaw,
	}
}
