from maskmime.learn.features.kinematics import kinematics_of as kinematics_of  # ALIAS
