"""The review screen: changed files beside one continuous diff."""
