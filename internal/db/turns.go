package db

import "sync"

// turns lines up this process's writes of one lock, so that they do not each
// hold a connection while they wait.
type turns struct {
	mu    sync.Mutex
	lines map[string]*line
}

type line struct {
	turn    chan struct{} // holds a value while a write runs
	members int
}

func (t *turns) join(key string) (turn chan struct{}, leave func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[string]*line{}
	}
	l := t.lines[key]
	if l == nil {
		l = &line{turn: make(chan struct{}, 1)}
		t.lines[key] = l
	}
	l.members++
	return l.turn, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if l.members--; l.members == 0 {
			delete(t.lines, key)
		}
	}
}
