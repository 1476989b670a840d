# Never rewrites history until the window forces it.
version: 1
extends: default
planner: {rewrite: when-full}
