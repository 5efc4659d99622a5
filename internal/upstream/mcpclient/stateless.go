package mcpclient

// Stateless reports whether the server is known to keep nothing for a connection
// or a session, so that any process may call it.
func (c *Client) Stateless() bool {
	era := c.era.Load()
	if !c.kind.streamable || era != legacyEra {
		return c.kind.streamable && era == modernEra
	}
	for range c.taskTools.Range { // a legacy task is followed on a standing request
		return false
	}
	return !c.namesSessions.Load()
}
