// Package repotest checks the repository's import graph, and its manual against the code. It has only tests.
package repotest
