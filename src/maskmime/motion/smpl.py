from maskmime.motion.writers.smpl import write_smpl as write_smpl  # ALIAS
