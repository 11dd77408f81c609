package glados

import "time"

// SetPatience shortens the client's deadline.
func (c *Client) SetPatience(d time.Duration) { c.patience = d }
