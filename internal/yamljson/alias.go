package yamljson

import "go.yaml.in/yaml/v3"

const (
	// Aliases may expand a source to expansionFactor times its size, plus
	// expansionFloor bytes.
	expansionFactor = 64
	expansionFloor  = 8 << 20
	nodeWeight      = 8
	weighing        = -1
)

// expansion measures what aliases would expand to, without expanding them.
type expansion struct {
	limit    int
	anchored map[*yaml.Node]int
}

func (e *expansion) weigh(node *yaml.Node) (int, error) {
	if node.Kind == yaml.AliasNode { // which always follows its anchor
		if e.anchored[node.Alias] == weighing {
			return 0, errorAt(node, "the alias *%s cannot refer to itself", node.Value)
		}
		return e.anchored[node.Alias], nil
	}
	if node.Anchor != "" {
		e.anchored[node] = weighing
	}
	total := nodeWeight + len(node.Value)
	for _, child := range node.Content {
		weight, err := e.weigh(child)
		if err != nil {
			return 0, err
		} else if total += weight; total > e.limit {
			return 0, errorAt(child, "aliases expand past the limit of %d bytes; nest fewer of them", e.limit)
		}
	}
	if node.Anchor != "" {
		e.anchored[node] = total
	}
	return total, nil
}

type entry struct{ key, value *yaml.Node }

// appendEntries resolves merge keys: a mapping's own keys win, then earlier
// merges. taken holds the names that are already won.
func appendEntries(entries []entry, mapping *yaml.Node, taken map[string]bool) (_ []entry, err error) {
	own := map[string]bool{} // true where this mapping wins
	for i := 0; i < len(mapping.Content); i += 2 {
		key := resolve(mapping.Content[i])
		if key.Kind != yaml.ScalarNode {
			return nil, errorAt(key, "a key must be text; put a value that begins with { or [ in quotes")
		} else if _, repeated := own[key.Value]; repeated {
			return nil, errorAt(mapping.Content[i], "%s", givenTwice(key.Value))
		}
		own[key.Value], taken[key.Value] = !taken[key.Value], true
	}
	for i := 0; i < len(mapping.Content) && err == nil; i += 2 {
		if key, value := resolve(mapping.Content[i]), mapping.Content[i+1]; key.Tag == "!!merge" {
			entries, err = appendMerged(entries, value, taken)
		} else if own[key.Value] {
			entries = append(entries, entry{key, value})
		}
	}
	return entries, err
}

func appendMerged(entries []entry, merge *yaml.Node, taken map[string]bool) (_ []entry, err error) {
	sources := []*yaml.Node{merge}
	if list := resolve(merge); list.Kind == yaml.SequenceNode {
		sources = list.Content
	}
	for _, source := range sources {
		if source = resolve(source); source.Kind != yaml.MappingNode {
			return nil, errorAt(merge, "<< takes a mapping or a list of mappings")
		} else if entries, err = appendEntries(entries, source, taken); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
