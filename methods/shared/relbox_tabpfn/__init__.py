"""What the TabPFN methods share, local or hosted. Needs relbox_dfs and relbox_tabular, and no TabPFN package."""
