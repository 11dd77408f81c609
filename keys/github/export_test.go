package github

import "time"

// Second is how long GitHub's second lasts in these tests.
const Second = 5 * time.Millisecond

func init() { second = Second }
