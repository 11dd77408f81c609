package resources

// Unsettle puts a change's row back as it stood while its file was being written or restored.
func (s *Changes) Unsettle(id string, state ChangeState) error {
	c, _ := s.rows.Get(id)
	c.State, c.Write.Unsettled = state, true
	return s.host.DB.Commit(s.rows.Put(id, c))
}

// ForgetEnd leaves a job as a crash in the middle of it would.
func (s *Jobs) ForgetEnd(id string) error { return s.host.DB.Commit(s.ends.Delete(id)) }
