//! Pages and files for people and other tools, made from a campaign folder.
