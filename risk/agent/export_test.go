package agent

import "context"

// BeforeRun calls f between a call's admission and its action, where no host code
// runs but another goroutine may.
func (r *Registry) BeforeRun(name string, f func()) {
	plan := r.tools[name].plan
	r.tools[name].plan = func(c *call) error {
		err := plan(c)
		run := c.run
		c.run = func(ctx context.Context) (any, error) {
			f()
			return run(ctx)
		}
		return err
	}
}
