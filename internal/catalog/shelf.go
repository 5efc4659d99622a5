package catalog

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/parallel"
	"github.com/ctxgate/ctxgate/internal/skill"
)

type skillKey struct {
	kind skill.Kind
	name string
}

func (s *Skill) key() skillKey { return skillKey{s.Kind, s.Name} }

// shelf holds skills of distinct names. Only a shelf of registrations changes.
type shelf struct {
	mu      sync.RWMutex // covers the next two
	byName  map[skillKey]*Skill
	ordered map[skill.Kind][]*Skill // by name; nil until it is next needed

	// indexing is held to make or change the index, which must hold up no call.
	indexing sync.Mutex
	index    atomic.Pointer[ftsindex.Memory] // of the tools; nil until the first routing
}

func newShelf(skills []*Skill) *shelf {
	s := &shelf{byName: make(map[skillKey]*Skill, len(skills))}
	for _, one := range skills {
		s.byName[one.key()] = one
	}
	return s
}

func (s *shelf) get(kind skill.Kind, name string) *Skill {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byName[skillKey{kind, name}]
}

// all lists the skills of a kind by name. The caller must not change the list.
func (s *shelf) all(kind skill.Kind) []*Skill {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ordered == nil {
		s.ordered = map[skill.Kind][]*Skill{}
		for _, one := range slices.SortedFunc(maps.Values(s.byName), compareNames) {
			s.ordered[one.Kind] = append(s.ordered[one.Kind], one)
		}
	}
	return s.ordered[kind]
}

func compareNames(a, b *Skill) int { return strings.Compare(a.Name, b.Name) }

func (s *shelf) searchIndex() *ftsindex.Memory {
	if index := s.index.Load(); index != nil {
		return index
	}
	s.indexing.Lock()
	defer s.indexing.Unlock()
	if s.index.Load() == nil {
		tools := s.all(skill.Tool)
		entries := make([]ftsindex.Entry, len(tools))
		parallel.Each(len(tools), func(i int) { entries[i] = tools[i].entry() })
		s.index.Store(ftsindex.NewMemory(entries...))
	}
	return s.index.Load()
}

// put adds or replaces a tool, or with nil removes it.
func (s *shelf) put(name string, tool *Skill) {
	s.indexing.Lock()
	defer s.indexing.Unlock()
	s.mu.Lock()
	if delete(s.byName, skillKey{skill.Tool, name}); tool != nil {
		s.byName[tool.key()] = tool
	}
	s.ordered = nil
	s.mu.Unlock()
	// A search holds the index while it reads the shelf, so this must not hold both.
	if index := s.index.Load(); index != nil && tool != nil {
		index.Put(tool.entry())
	} else if index != nil {
		index.Delete(name)
	}
}
