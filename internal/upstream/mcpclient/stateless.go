package mcpclient

// Stateless reports whether the server is known to keep nothing for a connection
// or a session, so that any process may call it.
func (c *Client) Stateless() bool {
	era := c.era.Load()
	return c.kind.streamable && (era == modernEra || era == legacyEra && !c.namesSessions.Load())
}
